"""Video as a whole pipeline: films in, a model that labels films out."""
