"""The method of "Towards conceptual generalization in the embedding space", its scores and its controls."""
