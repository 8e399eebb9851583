"""Lossless savings on what repeats: text that the model can already see, line numbers, and clients' headers."""
