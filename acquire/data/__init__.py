"""Tables and arrays in and out, and their encoding as features."""
