"""How the client talks to the service. None of it is public."""
