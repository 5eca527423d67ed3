"""CFPlus and SNN as pyspark.ml estimators, for classic Spark and Spark Connect."""

import sys

from covey.api.spark import SNN, CFPlus, CFPlusModel, SNNModel, cfplus, snn

__all__ = ["SNN", "CFPlus", "CFPlusModel", "SNNModel"]

# Spark imports the class that a saved stage names, and stages of format 1 name these modules.
sys.modules.update({"covey.spark.cfplus": cfplus, "covey.spark.snn": snn})
