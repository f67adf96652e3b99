"""Text models, tokenizers and datasets. There are none yet."""
