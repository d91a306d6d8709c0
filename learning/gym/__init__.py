"""Process supervision, after RAG-Gym (Xiong et al. 2025): the engine as a decision process."""
