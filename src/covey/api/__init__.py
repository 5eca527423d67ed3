"""The scikit-learn, Spark and Dask faces of both methods. They hold no algorithm."""
