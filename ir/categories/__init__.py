"""Categorisation: two scorers, the decision rule of Bouras and Tsogkas, and fine-tuning on labels."""
