"""Video as a bag of visual words, by the stacked convolutional ISA of Chen, Zhang, Giuliani, Buckl and Knoll."""
