"""What the tests share. Nothing here imports server code: `agents` is the OpenAI SDK."""
