"""A stand-in for W&B's server, on loopback, with as much of its API as a run and an agent use."""

import gzip
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ENTITY = "someone"


@dataclass
class ServedRun:
    fields: dict = field(default_factory=dict)  # the arguments of upsertBucket
    summary: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    exit_code: int | None = None

    @property
    def config(self):
        return {key: entry["value"] for key, entry in json.loads(self.fields["config"]).items()}


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = {}
        self.status = 200  # of every answer
        self.sweep, self.trials = "", []  # a sweep's YAML, and the settings that its agent is given

    def answer(self, operation, given):
        match operation:
            case "Viewer" | "GetViewer" | "GetDefaultEntity":
                viewer = {"id": "1", "entity": ENTITY, "username": ENTITY, "teams": {"edges": []}}
                return {"viewer": viewer}
            case "UpsertBucket":
                return {"upsertBucket": {"bucket": self.upsert(given), "inserted": True}}
            case "RunResumeStatus":
                return {"model": {"bucket": self.resume_status(given["name"])}}
            case "CreateRunFiles":
                files = [{"name": name, "uploadUrl": self.url} for name in given["files"]]
                return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
            case "SweepWithRuns":
                return {"project": {"sweep": {"config": self.sweep, "runs": {"edges": []}}}}
            case "CreateAgent":
                return {"createAgent": {"agent": {"id": "1"}}}
            case "Heartbeat":
                commands, self.trials = self.trials, []
                return {"agentHeartbeat": {"commands": json.dumps(commands)}}
        return {}

    def upsert(self, given):
        name = given.get("name") or given["id"]
        run = self.runs.setdefault(name, ServedRun())
        run.fields |= {key: value for key, value in given.items() if value is not None}
        entity = {"id": "1", "name": run.fields.get("entity", ENTITY)}
        project = {"id": "1", "name": run.fields["project"], "entity": entity}
        return {"id": name, "name": name, "project": project}

    def resume_status(self, name):
        run = self.runs.get(name)
        return run and {
            "id": name,
            "name": name,
            "summaryMetrics": json.dumps(run.summary),
            "historyLineCount": len(run.history),
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "config": run.fields["config"],
            "wandbConfig": '{"t": 1}',
        }

    def stream(self, name, sent):
        run, files = self.runs[name], sent.get("files", {})
        if chunk := files.get("wandb-history.jsonl"):
            rows = [json.loads(line) for line in chunk["content"]]
            run.history[chunk["offset"] : chunk["offset"] + len(rows)] = rows
        if chunk := files.get("wandb-summary.json"):
            run.summary = json.loads(chunk["content"][-1])
        run.exit_code = sent.get("exitcode", run.exit_code)
        return {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        answer = {}
        if self.server.status == 200 and self.command == "POST":
            if self.path == "/graphql":
                sent = json.loads(body)
                operation = re.search(r"(?:query|mutation) (\w+)", sent["query"])[1]
                answer = {"data": self.server.answer(operation, sent.get("variables"))}
            elif self.path.endswith("/file_stream"):
                answer = self.server.stream(self.path.split("/")[-2], json.loads(body))
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
