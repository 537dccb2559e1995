"""The five pages. Each is imported when it is first shown."""

PAGE_NAMES = ("compare", "doctor", "embeddings", "corpus", "expand")
