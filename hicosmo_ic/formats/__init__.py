"""Readers: each sampler's conventions in, one `Chain` out."""
