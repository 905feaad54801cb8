"""Wrong input: status 2, one message that names the cause, and no file changed or made."""

import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import animals

import acquire

NO_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")

CREATING = [
    ("run nope.csv", "nope.csv does not exist"),
    ("run .", "is a folder"),
    ("run pool.csv --target lable", "no column 'lable'. Did you mean 'label'?"),
    ("run pool.csv --id ticket", "no column 'ticket' (--id)"),
    ("run pool.csv --ignore sise", "Did you mean 'size'?"),
    ("run pool.csv --ignore size,speed", "no column to learn from"),
    ("run pool.csv --types size=prose", "Write COL=number"),
    ("run pool.csv --types label=number", "Name only features"),
    ("run pool.csv --types size=date", "is not a date"),
    ("run bare.csv --classes a,b", "Add a row of column names"),
    ("run r.csv", "'NA' is a label like any other"),
    ("run '~nobody9/pool.csv'", "does not exist"),
    ("run pool.csv --db sqlite://a:b", "sqlite:///FILE"),
    ("run ragged.csv", "ragged.csv, line 3 has 2 cells"),
    ("run twice.csv", "twice.csv, line 4: duplicate id 'a', first on line 2"),
    ("run no_id.csv", "no_id.csv, line 3 has no id"),
    ("run header.csv", "no rows"),
    ("run full.csv", "fully labelled"),
    ("run pool.csv --simulate", "no answers"),
    ("run full.csv --simulate --labeller true", "does not go with --simulate"),
    ("run full.csv --simulate --classes cat,dog", "full.csv, line 4: 'owl' is not one of the classes"),
    ("run full.csv --simulate --task regress", "full.csv, line 2: 'cat' is not a finite number"),
    ("run pool.csv --test pool.csv", "no answers to grade by"),
    ("run pool.csv --test answers.csv", "answers.csv has no column 'size'"),
    ("run pool.csv --labeller no-such-program", "'no-such-program' was not found"),
    ("run objects.npy", "Python objects"),
    ("run other.npz", "no array 'x', only data"),
    ("run uneven.npz", "one value for each row"),
    pytest.param("run pool.csv --device cuda", "no CUDA GPU", marks=NO_GPU),
    ("run pool.csv --device gpu", "Use auto, cpu, cuda"),
    ("run pool.csv --strategy bold", "Did you mean 'bald'?"),
    ("run pool.csv --surrogate nowhere:Thing", "cannot be imported"),
    ("run pool.csv --surrogate json:loads", "no method fit()"),
    ("run pool.csv --set memebrs=4", "Did you mean 'members'?"),
    ("run pool.csv --surrogate gp --set members=4", "no setting of gp or coverage"),
    ("run pool.csv --set members=many", "members=many does not suit ensemble"),
    ("run pool.csv --set members", "KEY=VALUE"),
    ("run pool.csv --strategy bald --surrogate ensemble --set members=1", "only one"),
    ("run pool.csv --task regress --strategy margin", "margin compares classes"),
    ("run pool.csv --task sort", "classify or regress"),
    ("run pool.csv --batch 0", "--batch 0"),
    ("run pool.csv --budget -1", "--budget -1"),
    ("run pool.csv --batch lots", "--batch"),
    ("run pool.csv --audit 10", "is no share"),
    ("run pool.csv --stratgy bald", "--strategy"),
    ("run --target label", "POOL is missing"),
    ("run pool.csv --db full.csv", "full.csv is not an acquire database"),
    ("run pool.csv --db theirs.db", "theirs.db is another program's database"),
    ("run pool.csv --db nowhere/a.db", "does not exist"),
    ("list --db theirs.db", "another program's database"),
    ("status", "no campaign in acquire.db"),
    ("tell answers.csv", "no campaign in acquire.db"),
]
CARRYING_ON = [
    ("tell answers.csv", "answers.csv, line 3: unknown id 'r999'"),
    ("tell conflict.csv", "conflict.csv, line 3: id 'r0' is answered twice"),
    ("tell ragged.csv", "line 3"),
    ("tell unlabelled.csv", "no column 'label'"),
    ("tell nope.csv", "does not exist"),
    ("add twice.csv", "duplicate id"),
    ("add answers.csv", "no column 'size'"),
    ("skip r999", "never asked for"),
    ("ask --out nowhere/batch.csv", "does not exist"),
    ("ask --out batch.doc", "no format"),
    ("ask --out pool.csv", "this campaign's input"),
    ("tell foreign.csv", "foreign.csv, line 2 is not the pool's row with id 'r0'"),
    ("run pool.csv --types size=category", "--types for 'size' number, which cannot change"),
    ("ask --batch 2 --pending", "Use one of them"),
    pytest.param("ask --device cuda", "no CUDA GPU", marks=NO_GPU),
    ("export", "--out"),
    ("resume --budget 9 --set nope=1", "no setting"),
    ("resume pol", "Did you mean 'pool'?"),
    ("status a --name b", "Two campaigns"),
]


@pytest.fixture(autouse=True)
def files(own_folder):
    animals(9).assign(label="").to_csv("pool.csv", index=False)
    animals(9).to_csv("full.csv", index=False)
    texts = {
        "ragged": "id,size,speed,label\na,1,2,\nb,1\nc,3,4,\n",
        "twice": "id,size,speed,label\na,1,2,\nb,2,3,\na,3,4,\n",
        "no_id": "id,size,speed,label\na,1,2,\n,2,3,\n",
        "bare": "-0.4,1.5\n0.2,2.5\n",
        "r": "x,label\n1,cat\n2,NA\n",
        "foreign": "id,size,speed,label\nr0,50,60,cat\n",
        "header": "id,size,label\n",
        "answers": "id,label\nr0,cat\nr999,dog\n",
        "conflict": "id,label\nr0,cat\nr0,dog\n",
        "unlabelled": "id,size\nr0,1\n",
    }
    for name, text in texts.items():
        Path(f"{name}.csv").write_text(text)
    np.save("objects.npy", np.array([{}]))
    np.savez("other.npz", data=np.eye(3))
    np.savez("uneven.npz", x=np.eye(3), y=[1, 2])
    with closing(sqlite3.connect("theirs.db")) as connection:
        connection.execute("CREATE TABLE campaigns (id)")


def assert_refused(cli, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(*shlex.split(command))
    assert (result.status, result.out) == (2, "")
    assert message in result.err and len(result.err.splitlines()) == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("command", "message"), CREATING)
def test_before_there_is_a_campaign(cli, command, message):
    assert_refused(cli, command, message)


@pytest.mark.parametrize(("command", "message"), CARRYING_ON)
def test_on_a_campaign(cli, command, message):
    acquire.label("pool.csv").ask(2)
    assert_refused(cli, command, message)


def test_several_campaigns_need_a_name(cli):
    for name in ("a", "b"):
        acquire.label("pool.csv", name=name)
    assert_refused(cli, "status", "several campaigns: a, b. Say which with --name")
