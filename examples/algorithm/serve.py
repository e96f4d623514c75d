"""A suggestion service of your own: hill climbing over float parameters. docs/suggestion-api.md has the contract.

It gives no cursor, so every request carries the whole history and it needs no state.
"""

import json
import random
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def decide(search, trials, question):
    sign = 1 if search["direction"] == "minimize" else -1
    finished = [trial for trial in trials if trial["phase"] == "Succeeded"]
    best = min(finished, key=lambda trial: sign * trial["curve"][-1][1], default=None)
    for offset in range(min(question["slots"], question["newTrials"])):
        # Seeded by the trial's number, so that a repeated question gets the same answer.
        generator = random.Random(f"{search['algorithm']['seed']} {question['nextNumber'] + offset}")
        parameters = {}
        for parameter in search["parameters"]:
            name, low, high = parameter["name"], parameter["min"], parameter["max"]
            parameters[name] = generator.triangular(low, high, best["parameters"][name] if best else None)
        yield {"action": "start", "parameters": parameters}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        decisions = list(decide(request["search"], request["trials"], request["question"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"answer": {"decisions": decisions}}).encode())


ThreadingHTTPServer(("", 8080), Handler).serve_forever()
