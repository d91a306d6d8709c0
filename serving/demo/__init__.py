"""The bundled example: an invented company's documents, and questions about them."""

from pathlib import Path

DOCUMENTS = Path(__file__).parent / "documents"

QUESTIONS = {
    "A chain": "In which city is the company that supplies the wind sensor based?",
    "A chain that ends in a table": "What is the extension of the person who leads Project Heron?",
    "A comparison": "Which has the larger budget, Project Heron or Project Marlin?",
    "A count over a CSV file": "How many orders are late?",
    "A policy that replaced another": "What is the hotel limit per night?",
    "Two pages that disagree": "Within how many days may a customer return a station?",
    "Something that no document says": "What is the budget of Project Osprey?",
}
"""What each question shows, and the question."""
