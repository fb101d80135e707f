"""The paper table as text, HTML, LaTeX and xlsx."""
