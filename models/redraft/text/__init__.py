"""Free text inside a kernel: splitting it into words. The default kind learns from them."""
