"""CFPlus and SNN as pyspark.ml estimators, for classic Spark and Spark Connect."""

from covey.engines.extras import needs_extra

with needs_extra("spark"):
    from covey.api.spark.cfplus import CFPlus, CFPlusModel
    from covey.api.spark.snn import SNN, SNNModel

__all__ = ["SNN", "CFPlus", "CFPlusModel", "SNNModel"]
