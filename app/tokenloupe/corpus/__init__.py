"""How tokenizers do on a body of text: counts, losses, languages and cost."""
