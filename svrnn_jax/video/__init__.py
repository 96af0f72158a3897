"""From pictures to words: the stacked convolutional ISA of Chen, Zhang, Giuliani, Buckl and Knoll."""
