"""Input and output on an S3-compatible server that runs on this machine."""

import io
from pathlib import Path

import pandas as pd
import pytest
from pyarrow.fs import FileSelector, S3FileSystem

import covey as library

KEY, SECRET = "DUMMYKEY", "dummy/secret+word"
NEAR = ("--threshold", "1km")


@pytest.fixture(scope="module")
def endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "127.0.0.1:{1}".format(*server.get_host_and_port())
    server.stop()


class Bucket:
    def __init__(self, endpoint, name):
        self.name = name
        self.query = f"?endpoint_override={endpoint}&scheme=http&region=us-east-1"
        self.files = S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            endpoint_override=endpoint,
            scheme="http",
            region="us-east-1",
            allow_bucket_creation=True,
        )
        self.files.create_dir(name)

    def url(self, path):
        return f"s3://{KEY}:{SECRET}@{self.name}/{path}{self.query}"

    def put(self, path, content):
        with self.files.open_output_stream(f"{self.name}/{path}", compression=None) as file:
            file.write(content)
        return self.url(path)

    def contents(self):
        found = self.files.get_file_info(FileSelector(self.name, recursive=True))
        return {i.base_name: self.files.open_input_file(i.path).read() for i in found if i.is_file}


@pytest.fixture
def bucket(endpoint, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return Bucket(endpoint, f"b{abs(hash(tmp_path))}")


@pytest.mark.parametrize("inputs", ["my t", "my t/", "my t/*", "my t/**/*.*"])
def test_a_folder_in_and_a_file_out(covey, bucket, places, towns, inputs):
    bucket.put("my t/year=2020/a.parquet", places[:50].to_parquet(index=False))
    bucket.put("my t/year=2021/b.csv", places[50:].to_csv(index=False).encode())
    bucket.put("my t/_SUCCESS", b"")
    covey.summary("cluster", bucket.url(inputs), *NEAR, "-o", bucket.url("out/o.parquet"))
    out = pd.read_parquet(io.BytesIO(bucket.contents()["o.parquet"]))
    assert (out.cluster.tolist(), out.year.tolist()) == (towns, ["2020"] * 50 + ["2021"] * 70)
    assert len(bucket.contents()) == 4


def test_no_credential_is_shown_or_written(covey, bucket, places, towns):
    source = bucket.put("in.csv", ("A title\n" + places.to_csv(index=False)).encode())
    outputs = {"--output": "o.csv", "--report": "r.html", "--save": "m", "--clusters": "c.geojson"}
    flags = [f"{flag}={bucket.url(name)}" for flag, name in outputs.items()]
    runs = [
        covey("cluster", source, *NEAR, *flags),
        covey("cluster", source, "--json", *flags[:1]),
        covey("cluster", bucket.url("absent.csv")),
        covey("cluster", source, "-o", source),
        covey("cluster", source, "-o", bucket.url("o.what")),
        covey("cluster", source, "-o", bucket.url("o.csv").replace(bucket.name, "absent")),
        covey("cluster", source + "&token=" + SECRET),
        covey("cluster", source, "--columns", "none"),
        covey("cluster", source, "--threads", source),
        covey("cluster", source, f"--unknown={source}"),
        covey("predict", source, source),
        covey("cluster", source.replace("s3:", "nothing:")),
    ]
    assert [run.code for run in runs] == [0, 0] + [2] * 10
    assert f"s3://{bucket.name}/in.csv" in runs[0].out
    for text in (*(run.out + run.err for run in runs), *map(repr, bucket.contents().values())):
        assert not any(word in text for word in (KEY, "secret+", "secret%", "endpoint_override"))
    assert covey.labels("predict", bucket.url("m"), source) == towns


def test_a_failed_run_leaves_the_earlier_object(covey, bucket, places, monkeypatch):
    def fail(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("covey.cli.results.write_model", fail)
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    outcome = covey("cluster", "places.csv", "-o", bucket.put("o.csv", b"earlier"), "--save", "m")
    assert (outcome.code, bucket.contents()) == (130, {"o.csv": b"earlier"})
    assert [path.name for path in Path().iterdir()] == ["places.csv"]


def test_a_delta_table_is_refused(covey, bucket, places):
    bucket.put("t/_delta_log/0.json", b"{}")
    bucket.put("t/a.parquet", places.to_parquet())
    assert "Delta" in covey.refusal("cluster", bucket.url("t/*.parquet"))


def test_a_file_url(covey, places, towns):
    covey.summary(
        "cluster",
        Path("places.csv").resolve().as_uri(),
        *NEAR,
        "-o",
        Path("o.csv").resolve().as_uri(),
    )
    assert pd.read_csv("o.csv").cluster.tolist() == towns


def test_python_saves_and_loads_a_model(bucket, places, towns):
    library.CFPlus("1km").fit(places[["lat", "lon"]]).save(bucket.url("m.covey"))
    assert library.load(bucket.url("m.covey")).predict(places[["lat", "lon"]]).tolist() == towns
    for url in bucket.url("absent.covey"), bucket.put("other.covey", b"no model"):
        with pytest.raises((library.CoveyError, FileNotFoundError)) as caught:
            library.load(url)
        assert url.split("@")[1].split("?")[0] in str(caught.value)
        assert SECRET not in str(caught.value)
