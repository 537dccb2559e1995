"""All that needs torch, transformers or peft. Import these modules late, and only in a worker."""
