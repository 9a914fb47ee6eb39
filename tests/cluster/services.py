"""PostgreSQL, SeaweedFS and a Ray cluster of two nodes, on loopback and reporting to nobody."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from glob import glob
from pathlib import Path
from time import monotonic, sleep
from uuid import uuid4

import boto3
import psutil
import psycopg
from botocore.config import Config

PASSWORD, KEY, SECRET = "Pw7kQ2xRt9", "KEYZ4M8TEST", "Sc5vB1nLq6Hd"
BUCKET = "footfall"
AWS = {
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "no_proxy": "*", "NO_PROXY": "*"}
RAY = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "Tk3Fy9Dm2Wv"}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def program(name):
    folders = [*os.get_exec_path(), *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    found = shutil.which(name, path=os.pathsep.join(folders))
    assert found, f"the cluster's tests need `{name}` on the PATH"
    return found


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        for each in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()


class Service:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ff"))  # short, for the sockets in it
        self.processes = []

    def launch(self, arguments, is_up, **options):
        with open(self.folder / "log", "a") as log:
            self.processes.append(subprocess.Popen(arguments, stdout=log, stderr=log, cwd=self.folder, **options))
        self.wait(is_up)

    def wait(self, is_up):
        give_up = monotonic() + 120
        while True:
            with suppress(Exception):
                if is_up():
                    return
            is_starting = self.processes[-1].poll() is None and monotonic() < give_up
            assert is_starting, (self.folder / "log").read_text()[-3000:]
            sleep(0.1)

    def kill(self, process):
        kill_tree(process.pid)
        process.wait()
        self.processes.remove(process)

    def stop(self):
        for process in self.processes[::-1]:
            self.kill(process)

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        Service.stop(self)
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Service):
    def __init__(self):
        super().__init__()
        (self.port,), self.data = free_ports(1), self.folder / "data"
        self._user = {"user": "nobody"} if getpass.getuser() == "root" else {}  # it refuses to run as root
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.folder, "nobody")
        options = ["-Uadmin", "-Ascram-sha-256", "--pwfile=password", "--no-sync", "-EUTF8", "--no-locale"]
        subprocess.run(
            [program("initdb"), *options, self.data], cwd=self.folder, check=True, capture_output=True, **self._user
        )

    def url(self, database, user="app"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def connect(self, database="postgres"):
        return psycopg.connect(self.url(database, "admin"), autocommit=True)

    def start(self):
        def is_up():
            with self.connect() as sql, suppress(psycopg.errors.DuplicateObject):
                sql.execute(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
            return True

        self.launch(
            [program("postgres"), "-D", self.data, "-h127.0.0.1", f"-p{self.port}", "-k", ""], is_up, **self._user
        )

    def stop(self):
        """As in a crash: it writes nothing more, and recovers from its log."""
        process = self.processes.pop()
        process.send_signal(signal.SIGQUIT)
        process.wait()

    def new_database(self):
        """Its owner is no superuser."""
        with self.connect() as sql:
            sql.execute(f"CREATE DATABASE {(name := 'd' + uuid4().hex)} OWNER app")
        return self.url(name)


class S3(Service):
    def __init__(self):
        super().__init__()
        self.ports = free_ports(8)
        self.environment = AWS | RAY | LOOPBACK | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports[6]}"}
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        config = Config(retries={"total_max_attempts": 1}, read_timeout=5, proxies={})
        self.client = boto3.Session(KEY, SECRET, region_name="us-east-1").client(
            "s3", endpoint_url=self.environment["AWS_ENDPOINT_URL"], config=config
        )

    def start(self):
        def is_up():
            with suppress(self.client.exceptions.ClientError):
                self.client.create_bucket(Bucket=BUCKET)
            self.client.put_object(Bucket=BUCKET, Key="up", Body=b"up")
            return self.client.get_object(Bucket=BUCKET, Key="up")["Body"].read()

        names = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        options = [f"{name}={port}" for name, port in zip(names, self.ports, strict=True)]
        options += ["-ip=127.0.0.1", "-master.telemetry=false", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
        options += [f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("filer", "s3")]
        options += ["-dir=.", "-volume.max=100", "-volume.minFreeSpace=0", "-master.volumeSizeLimitMB=4000"]
        self.launch([program("weed"), "server", *options], is_up)

    def new_prefix(self, bucket=BUCKET):
        return f"s3://{bucket}/{uuid4().hex}"

    def objects(self, url):
        """The name and the content of every version."""
        bucket, prefix = url.removeprefix("s3://").split("/", 1)
        for each in self.client.list_object_versions(Bucket=bucket, Prefix=prefix + "/").get("Versions", []):
            version = {} if each["VersionId"] == "null" else {"VersionId": each["VersionId"]}
            body = self.client.get_object(Bucket=bucket, Key=each["Key"], **version)["Body"].read()
            yield each["Key"].rpartition("/")[2], body


class Ray(Service):
    """Each node has one processor. The head's is the only one until `add_node`."""

    def __init__(self, environment):
        super().__init__()
        (self.port,), self._nodes = free_ports(1), 0
        self.address = f"127.0.0.1:{self.port}"
        # Without this file Ray asks the clouds' metadata addresses where it is, even with usage reporting off.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        self._environment = os.environ | environment | {"HOME": str(self.folder), "RAY_TMPDIR": str(self.folder)}
        self._environment["RAY_health_check_period_ms"] = "500"  # so that a lost node is soon given up
        self._environment["RAY_worker_niceness"] = "0"  # or the tests that run beside these would starve the workers

    def start(self):
        nodes = [sys.executable, Path(__file__).with_name("ray_nodes.py"), str(self.port)]
        self.launch(nodes, lambda: True, env=self._environment, stdin=subprocess.PIPE)
        self.add_node()

    def add_node(self):
        self._nodes += 1
        self.processes[0].stdin.write(b"\n")
        self.processes[0].stdin.flush()
        self.wait(lambda: f"node {self._nodes} is up" in (self.folder / "log").read_text())

    def lose_node(self, node_id):
        """As when its machine goes down."""
        for each in psutil.Process(self.processes[0].pid).children():
            if f"--node_id={node_id}" in each.cmdline():
                kill_tree(each.pid)

    def workers(self):
        """The processes that have done a task of footfall's, or may."""
        found = []
        for each in (each for node in self.processes for each in psutil.Process(node.pid).children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                if " ".join(each.cmdline()).startswith(("ray::IDLE", "ray::footfall_task")):
                    found.append(each)
        return found
