import sys
import time

from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

print("working", time.time(), time.process_time())

model = HistGradientBoostingClassifier(learning_rate=float(sys.argv[1]), max_iter=5, random_state=0)
print(f"score={-cross_val_score(model, *load_wine(return_X_y=True), cv=2, scoring='neg_log_loss').mean()}")
