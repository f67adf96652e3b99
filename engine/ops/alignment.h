#pragma once

#include "engine/graph/graph.h"
#include "engine/graph/op.h"
#include "engine/ops/lattice.h"

namespace sampan {

/// For each sample, minus the logarithm of the probability of all alignments with its labels.
///
/// `scores` are log-probabilities: [frames, samples, classes] for CTC, and [samples, frames,
/// positions, classes] for a transducer. `factors`, [samples, 2], multiply the gradients of the
/// blanks and of the labels. A length or a label that is out of range raises.
///
/// Its nodes, whose attribute is the blank, are these and their like for `rnnt_loss`:
///
///     ctc_loss(scores, labels, input lengths, label lengths, factors) -> losses, sums
///     ctc_loss_grad(the same inputs, sums, gradient) -> the scores' gradient
Tensor alignment_loss(lattice::Kind kind, const Tensor& scores, const Tensor& labels,
                      const Tensor& input_lengths, const Tensor& label_lengths,
                      const Tensor& factors, std::int64_t blank);

/// The sizes of any of those nodes.
lattice::Sizes lattice_sizes(const Node& node);

}  // namespace sampan
