"""How `auto` weighs, mixes and calibrates its candidates."""
