import pytest

from stellar_dask.errors import SettingsError
from stellar_dask.runner.job import make_job
from stellar_dask.storage import absolute
from tests.runner.support import catalogue, provenance
from tests.support import ROOT, cli


def job_from(tmp_path, text, **options):
    (tmp_path / "job.toml").write_text(text)
    return make_job(options, str(tmp_path / "job.toml"))


def test_a_job_file_runs_from_anywhere_under_its_options(tmp_path):
    catalogue(tmp_path / "jobs/stars.csv", 10)
    text = '\ufeffinputs = ["stars.csv"]\r\noutput = "a"\r\nparallax_offset = 0.05\r\n'
    (tmp_path / "jobs/job.toml").write_text(text + 'keep = ["bp_rp"]\r\n')
    cli("run", "jobs/job.toml", "-o", "b", "--parallax-offset", "0", cwd=tmp_path)
    settings = provenance(tmp_path / "b")["settings"]
    assert (settings["parallax_offset"], settings["keep"]) == (0, ["bp_rp"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kep = []", r"unknown key 'kep' \(did you mean 'keep'"),
        ("[cluster]\nworker = 2", "unknown key 'cluster.worker'"),
        ("[cluster]\nworkers = 0", "cluster.workers"),
        ("[cluster]\nworkers = 2\nscheduler = 'a:1'", "only one of"),
        ("parallax_offset = -17", "parallax_offset"),
        ("parallax_offset = nan", "parallax_offset"),
        ("keep = [", "not valid"),
        ('[cluster.slurm]\ncores = 1\nmemory = "1GB"\nqueue = "a\\nrm x"', "queue"),
    ],
)
def test_a_bad_job_file_names_the_fault(tmp_path, text, message):
    with pytest.raises(SettingsError, match=rf"job\.toml.*{message}"):
        job_from(tmp_path, f'inputs = ["a.csv"]\noutput = "out"\n{text}')


def test_an_option_replaces_the_files_cluster_but_adds_to_its_columns(tmp_path):
    text = """inputs = ["a.csv"]
        output = "out"
        columns = {teff = "T", logg = "g"}
        cluster = {scheduler = "tcp://127.0.0.1:1", wait_seconds = 5}"""
    job = job_from(tmp_path, text, cluster={"workers": 3}, columns={"teff": "Temp"})
    assert (job.cluster.workers, job.cluster.scheduler) == (3, None)
    assert job.cluster.wait_seconds == 5
    assert job.columns == {"teff": "Temp", "logg": "g"}


def test_the_shipped_job_files_are_valid():
    files = [*ROOT.glob("jobs/*.toml"), *ROOT.glob("deploy/**/*.toml")]
    assert len(files) >= 4
    for file in files:
        assert make_job({}, str(file)).output


def test_credentials_in_a_url_are_refused_without_being_shown():
    with pytest.raises(SettingsError) as refusal:
        absolute("s3://key:hunter2@bucket/out")
    assert "hunter2" not in str(refusal.value)
