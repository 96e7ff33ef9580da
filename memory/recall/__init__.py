"""Reading records. Every way in passes one resolver."""
