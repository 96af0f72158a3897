"""This project beside its peers, on synthetic inputs."""
