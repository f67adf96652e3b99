"""The one table behind tests/ops. A new op needs a `Row` in its family's file."""

import op_table_conversion
import op_table_elementwise
import op_table_images
import op_table_indexing
import op_table_layers
import op_table_linalg
import op_table_losses
import op_table_maths
import op_table_movement
import op_table_nn
import op_table_ordering
import op_table_reduce

FAMILIES = (
    op_table_elementwise,
    op_table_maths,
    op_table_movement,
    op_table_indexing,
    op_table_reduce,
    op_table_ordering,
    op_table_nn,
    op_table_layers,
    op_table_losses,
    op_table_images,
    op_table_conversion,
    op_table_linalg,
)
ROWS = [row for family in FAMILIES for row in family.ROWS]
REFUSALS = [refusal for family in FAMILIES for refusal in family.REFUSALS]
