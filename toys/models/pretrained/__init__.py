"""Networks that others trained: Hugging Face models, and GPT checkpoints."""
