"""A `Document` as terminal text, HTML, Word and exports."""
