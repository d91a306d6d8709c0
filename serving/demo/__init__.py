"""The bundled example: an invented company's documents, and questions about them."""

from pathlib import Path

DOCUMENTS = Path(__file__).parent / "documents"

QUESTIONS = {
    "A chain": "In which city is the supplier of the Stratus 200's wind sensor based?",
    "A chain that ends in a table": "What is the extension of the person who leads Project Heron?",
    "A comparison": "Which has the larger budget, Project Heron or Project Marlin?",
    "A policy that replaced another": "What is the hotel limit per night?",
    "Something that no document says": "Who is Quillmere's auditor?",
}
"""What each question shows, and the question."""
