"""Speed against other libraries, growth with size, and use of an accelerator."""
