"""All that joins the engine to the world. It holds only folders."""
