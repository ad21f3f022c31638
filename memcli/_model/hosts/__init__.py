"""What the saves of deer-flow and crewAI mean."""
