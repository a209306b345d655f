"""What keys and clicks do. `action_table` lists it all."""
