"""FAISS indexes."""
