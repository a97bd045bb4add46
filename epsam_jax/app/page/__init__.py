"""The local page: Gradio over `Stylizer`. `server.py` puts its parts together."""
