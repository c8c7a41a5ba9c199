"""A loopback server with the parts of the Hub's API that datasets, evaluate and uploads use."""

import base64
import hashlib
import io
import json
import os
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

MAIN_COMMIT = "a" * 40
TOKEN = "hf_owners_secret"
_REPO_ROUTE = re.compile(
    r"(?:/api)?/(?P<repo_type>datasets|spaces)/(?P<name>[^/]+/[^/]+)"
    r"(?:/(?P<action>[\w-]+)/(?P<revision>[^/]+)/?(?P<file_path>.*))?"
)


class MockHub:
    """The server's state, which tests read and modify. Use it as a context manager."""

    def __init__(self, home_directory):
        self.repos = {}  # (repo type, name) -> {file path: bytes}
        self.branches = {}  # (name, revision) -> {file path: bytes}, for revisions other than main
        self.gated = set()  # repo names
        self.private = set()  # repo names
        self.requests = []  # (URL path, whether the owner's token was sent)
        self.sent_byte_counts = Counter()  # file path -> bytes of content sent
        # URL path pattern -> "no_response", "stalled" (half of the body, then nothing), "truncated"
        # (half of the body, then the connection closes) or an HTTP status such as 429.
        self.faults = {}
        self.blocked_paths = SimpleQueue()  # URL paths of the requests that got no response
        self.disconnected_paths = SimpleQueue()  # those of them whose client has disconnected
        self.gate = threading.Semaphore(0)  # Each release answers one request for /gate.
        self.is_paid = True  # whether the owner's plan allows a new Gradio Space
        self.sdks = {}  # name of a created Space -> its SDK
        self.shutdown_event = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _RequestHandler)
        self._server.hub = self
        self.url = f"http://localhost:{self._server.server_port}"
        self.environment = os.environ | {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home_directory),
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "no_proxy": "*",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception_info):
        self.shutdown_event.set()
        self._server.shutdown()
        self._server.server_close()

    def add_dataset(self, name, card=None, **files):
        """Add a dataset repo. Each keyword is a split with its `Dataset`, or a path with bytes."""
        repo = {"README.md": b"# A dataset\n"}
        if card:
            repo["README.md"] = f"---\n{yaml.safe_dump(card)}---\n".encode()
        for key, content in files.items():
            if isinstance(content, bytes):
                repo[key] = content
            else:
                buffer = io.BytesIO()
                content.to_parquet(buffer)
                repo[f"{key}.parquet"] = buffer.getvalue()
        self.repos["datasets", name] = repo

    def find_fault(self, path):
        """Return the fault of the first pattern that matches the URL path, or None."""
        for pattern, fault in self.faults.items():
            if re.search(pattern, path):
                return fault
        return None


class _RequestHandler(BaseHTTPRequestHandler):
    commit = MAIN_COMMIT
    fault = None

    @property
    def hub(self):
        return self.server.hub

    @property
    def is_owner(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def log_message(self, *arguments):
        pass

    def dispatch_request(self):
        quoted_path = urlsplit(self.path).path
        path = unquote(quoted_path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.hub.requests.append((path, self.is_owner))
        self.fault = self.hub.find_fault(path)
        route = _REPO_ROUTE.fullmatch(quoted_path)  # The slashes of a revision are quoted.
        if self.fault == "no_response":
            self.hub.blocked_paths.put(path)
            self.rfile.read()  # Blocks until the client disconnects.
            self.hub.disconnected_paths.put(path)
        elif path == "/gate":
            self.hub.blocked_paths.put(path)
            self.hub.gate.acquire()
            self.send_content({})
        elif isinstance(self.fault, int):
            self.send_content({"error": "A fault"}, self.fault, {"Retry-After": "300"})
        elif path == "/api/validate-yaml":
            self.send_content({})
        elif path == "/api/repos/create":
            self.create_repo()
        elif route:
            parts = {key: unquote(value) for key, value in route.groupdict("").items()}
            self.dispatch_repo_request(**parts)
        else:
            self.send_error_code(404, "RepoNotFound")

    do_GET = do_HEAD = do_POST = dispatch_request

    def dispatch_repo_request(self, repo_type, name, action, revision, file_path):
        is_hidden = name in self.hub.private and not self.is_owner
        if is_hidden or (repo_type, name) not in self.hub.repos:
            self.send_error_code(404, "RepoNotFound")
            return
        files = self.select_revision(repo_type, name, revision)
        if files is None:
            self.send_error_code(404, "RevisionNotFound")
        elif action == "resolve" and name in self.hub.gated:
            self.send_error_code(403, "GatedRepo")
        elif action == "resolve":
            self.send_file(files, file_path)
        elif action == "tree":
            self.send_tree(files, file_path)
        elif action == "paths-info":
            paths = parse_qs(self.body.decode()).get("paths", [])
            self.send_content(_describe_paths(files, paths))
        elif action == "preupload":
            upload_mode = {"uploadMode": "regular", "shouldIgnore": False}
            uploads = json.loads(self.body)["files"]
            self.send_content({"files": [upload | upload_mode for upload in uploads]})
        elif action == "commit" and self.is_owner:
            self.apply_commit(files, name)
        else:
            self.send_repo_info(files, name)

    def select_revision(self, repo_type, name, revision):
        """Set `self.commit` and return the revision's files, or None if it does not exist."""
        if revision in ("", "main", MAIN_COMMIT):
            return self.hub.repos[repo_type, name]
        for (repo_name, branch), files in self.hub.branches.items():
            commit = hashlib.sha1(branch.encode()).hexdigest()
            if repo_name == name and revision in (branch, commit):
                self.commit = commit
                return files
        return None

    def create_repo(self):
        request = json.loads(self.body)
        if not self.is_owner:
            self.send_error_code(401, "Unauthorized")
        elif request.get("sdk") == "gradio" and not self.hub.is_paid:
            self.send_error_code(402, "PaymentRequired")
        else:
            name = f"{request['organization']}/{request['name']}"
            self.hub.repos.setdefault((f"{request['type']}s", name), {})
            self.hub.sdks.setdefault(name, request.get("sdk"))
            self.send_content({"url": f"{self.hub.url}/spaces/{name}"})

    def apply_commit(self, files, name):
        for line in self.body.splitlines():
            operation = json.loads(line)
            value = operation["value"]
            if operation["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif operation["key"] == "deletedFile":
                del files[value["path"]]
        commit_url = f"{self.hub.url}/spaces/{name}/commit/{MAIN_COMMIT}"
        self.send_content({"commitUrl": commit_url, "commitOid": MAIN_COMMIT})

    def send_repo_info(self, files, name):
        info = {"id": name, "sha": self.commit, "gated": False, "cardData": None}
        info["siblings"] = [{"rfilename": path} for path in files]
        if name in self.hub.gated:
            info["gated"] = "auto"
        front_matter = re.search(rb"(?s)---(.*?)---", files.get("README.md", b""))
        if front_matter:
            info["cardData"] = yaml.safe_load(front_matter[1])
        self.send_content(info)

    def send_file(self, files, path):
        if path not in files:
            self.send_error_code(404, "EntryNotFound")
            return
        content = files[path]
        headers = {"ETag": f'"{hashlib.sha1(content).hexdigest()}"'}
        status = 200
        byte_range = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if byte_range:
            first_index = int(byte_range[1])
            last_index = int(byte_range[2] or len(content))
            content = content[first_index : last_index + 1]
            status = 206
        if self.command == "GET":
            self.hub.sent_byte_counts[path] += len(content)
        self.send_content(content, status, headers)

    def send_tree(self, files, directory):
        prefix = f"{directory}/" if directory else ""
        paths = [path for path in (*_list_directories(files), *files) if path.startswith(prefix)]
        if directory and not paths:
            self.send_error_code(404, "EntryNotFound")
            return
        if "recursive=true" not in self.path.lower():
            paths = [path for path in paths if "/" not in path.removeprefix(prefix)]
        self.send_content(_describe_paths(files, paths))

    def send_error_code(self, status, code):
        self.send_content({"error": code}, status, {"X-Error-Code": code})

    def send_content(self, content, status=200, headers=None):
        """Send bytes as they are, and anything else as JSON."""
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("X-Repo-Commit", self.commit)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "HEAD":
            return
        if self.fault in ("stalled", "truncated"):
            content = content[: len(content) // 2]
        self.wfile.write(content)
        if self.fault == "stalled":
            self.hub.shutdown_event.wait()


def _list_directories(files):
    directories = set()
    for path in files:
        directories.update(path[: slash.start()] for slash in re.finditer("/", path))
    return sorted(directories)


def _describe_paths(files, paths):
    """Return the Hub's description of each path that exists, as a file or a directory."""
    directories = _list_directories(files)
    entries = []
    for path in paths:
        if path not in files and path not in directories:
            continue
        content = files.get(path, b"")
        entry_type = "file" if path in files else "directory"
        object_id = hashlib.sha1(content).hexdigest()
        entries.append({"type": entry_type, "path": path, "size": len(content), "oid": object_id})
    return entries
