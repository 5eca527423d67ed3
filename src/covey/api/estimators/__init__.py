"""The scikit-learn faces of both methods."""
