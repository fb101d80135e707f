"""Building, showing and typing the terms of the linear and penalized models."""
