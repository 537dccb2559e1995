"""The pages. Each is imported when it is first shown."""

PAGE_NAMES = ("compare", "doctor", "behaviour", "embeddings", "corpus", "expand")
