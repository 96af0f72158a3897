"""The predictor for video: from pictures to words, and from words to labels."""
