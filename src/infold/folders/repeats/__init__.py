"""References to text that the model can already see."""
