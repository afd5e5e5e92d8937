"""A provider for NVIDIA's ai-cloud-validation suite, which carries out its steps in a lab."""
