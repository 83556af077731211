"""BigDL model files, as saveModel writes them."""
