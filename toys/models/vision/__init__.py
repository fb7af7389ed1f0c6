"""Image encoders, the networks around them, and autoencoders with object slots."""
