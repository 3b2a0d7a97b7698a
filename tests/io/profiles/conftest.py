"""Writers of small profiles, made from the formats' descriptions, and a way to look at results."""

import gzip
import io
import struct
import tarfile
import zlib

import numpy as np
import pytest


@pytest.fixture(scope="session")
def formats(shared_data):
    return shared_data / "formats"


@pytest.fixture(scope="session")
def values():
    """The values of a metric by call path, or with places=True by path, rank and thread."""

    def values(exp, metric="time", places=False):
        frame = exp.to_frame(processes=places).query("metric == @metric")
        return frame.set_index(["callpath", "rank", "thread"] if places else "callpath")[
            "value"
        ].to_dict()

    return values


def _metric_xml(number, name, storage, inner=""):
    return (
        f'<metric id="{number}" type="{storage}"><uniq_name>{name}</uniq_name>'
        f"<dtype>DOUBLE</dtype><uom>sec</uom>{inner}</metric>"
    )


def _cube_files(rows, table, order, compressed):
    index = b"CUBEX.INDEX" + struct.pack(f"{order}ihbi{len(rows)}i", 1, 0, 1, len(rows), *rows)
    lines = [np.array(line, f"{order}f8").tobytes() for line in table]
    if not compressed:
        return index, b"CUBEX.DATA" + b"".join(lines)
    lines = [zlib.compress(line) for line in lines]
    sizes = [number for line in lines for number in (0, 0, len(line))]
    header = struct.pack(f"{order}{len(sizes) + 1}q", len(lines), *sizes)
    return index, b"ZCUBEX.DATA" + header + b"".join(lines)


@pytest.fixture(scope="session")
def write_cube():
    """A Scalasca report of two ranks: main calls solve, which calls MPI_Recv, and then output."""

    def write_cube(path, order="<", compressed=False, nested=True, gpu=False, files=None):
        wrong_order = _metric_xml(2, "mpi_latesender_wo", "EXCLUSIVE")
        late = _metric_xml(1, "mpi_latesender", "EXCLUSIVE", wrong_order if nested else "")
        metrics = _metric_xml(0, "time", "INCLUSIVE", late if nested else "")
        regions = "".join(
            f'<region id="{i}" mod="{file}" begin="{line}" end="-1"><name>{name}</name></region>'
            for i, (name, file, line) in enumerate(
                [
                    ("main", "a.c", 3),
                    ("solve", "a.c", 9),
                    ("MPI_Recv", "MPI", -1),
                    ("output", "", -1),
                ]
            )
        )
        place = "<location Id='{}'><rank>{}</rank><type>{}</type></location>".format
        stream = place(2, 1, "accelerator") if gpu else ""
        anchor = f"""<?xml version="1.0"?><cube version="4.4">
            <metrics>{metrics}{"" if nested else late + wrong_order}</metrics>
            <program>{regions}<cnode id="0" calleeId="0">
            <cnode id="1" calleeId="1"><cnode id="2" calleeId="2"/></cnode>
            <cnode id="3" calleeId="3"/></cnode></program><system><systemtreenode Id="0">
            <locationgroup Id="0"><rank>1</rank>{place(1, 0, "thread")}{stream}</locationgroup>
            <locationgroup Id="1"><rank>0</rank>{place(0, 0, "thread")}</locationgroup>
            </systemtreenode></system></cube>""".encode()
        # Inclusive rows have a node's children together; exclusive ones are in depth-first order.
        stored = [
            ([0, 1, 2, 3], [[10, 12, 8], [6, 9, 8], [2, 0, 0], [1, 5, 0]]),
            ([2], [[0, 4, 0]]),
            ([2], [[0, 1, 0]]),
        ]
        members = {}
        for number, (rows, table) in enumerate(stored):
            table = [line[: 2 + gpu] for line in table]
            pair = _cube_files(rows, table, order, compressed)
            members[f"{number}.index"], members[f"{number}.data"] = pair
        members["anchor.xml"] = gzip.compress(anchor, mtime=0) if compressed else anchor
        with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
            for name, content in (members | (files or {})).items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        return path

    return write_cube


@pytest.fixture(scope="session")
def texts():
    """A small profile in each of the text formats, by the name of its file."""
    return {
        "run.cali": """\
__rec=node,id=12,attr=10,data=256,parent=3
__rec=node,id=13,attr=8,data=region,parent=12
__rec=node,id=14,attr=10,data=1,parent=2
__rec=node,id=15,attr=8,data=sum#time.duration.ns,parent=14
__rec=node,id=16,attr=8,data=mpi.rank,parent=14
__rec=node,id=17,attr=13,data=main
__rec=node,id=18,attr=13,data=solve\\, fast,parent=17
__rec=ctx,ref=17,attr=15=16,data=1000000000=0
__rec=ctx,ref=18,attr=15=16,data=2000000000=0
__rec=ctx,ref=17,attr=15=16,data=3000000000=1
__rec=ctx,attr=15=16,data=500000000=1
__rec=node,id=19,attr=10,data=512,parent=3
__rec=node,id=20,attr=8,data=problem_size,parent=19
__rec=node,id=21,attr=20,data=30
__rec=globals,ref=21
""",
        "run.json": """\
{"data": [[0, 1.5, 0], [0, 2.25, 1], [1, 3.5, 0]], "columns": ["mpi.rank", "time", "path"],
 "column_metadata": [{"is_value": true}, {"is_value": true}, {"is_value": false}],
 "nodes": [{"label": "main"}, {"label": "solve", "parent": 0}], "problem_size": "30"}
""",
        "profile.0.0.0": """\
6 templated_functions_MULTI_TIME
# Name Calls Subrs Excl Incl ProfileCalls #
"main [{a.c} {3,1}-{8,1}]" 1 1 1E+06 6E+06 0 GROUP="TAU_DEFAULT"
"solve" 2 4 2E+06 5E+06 0 GROUP="TAU_USER"
"MPI_Recv()  " 4 0 3E+06 3E+06 0 GROUP="MPI"
"main [{a.c} {3,1}-{8,1}] => solve" 2 4 2E+06 5E+06 0 GROUP="TAU_CALLPATH"
"solve => MPI_Recv()  " 4 0 3E+06 3E+06 0 GROUP="TAU_CALLPATH"
"solve => [CONTEXT] solve => [SAMPLE] dot [{a.c} {20}]" 19 0 1900000 1900000 0 GROUP="TAU_SAMPLE"
0 aggregates
""",
        "experiment.xml": """\
<?xml version="1.0"?><HPCToolkitExperiment version="2.2"><Header n="app"/>
<SecCallPathProfile><SecHeader><MetricTable>
<Metric i="0" n="REALTIME (sec).[0,0] (I)"/><Metric i="1" n="REALTIME (sec).[0,0] (E)"/>
<Metric i="2" n="REALTIME (sec).[1,0] (I)"/></MetricTable>
<FileTable><File i="1" n="src/a.c"/></FileTable>
<ProcedureTable><Procedure i="2" n="main"/><Procedure i="3" n="solve"/></ProcedureTable>
</SecHeader><SecCallPathProfileData>
<PF i="2" n="2" f="1" l="3"><M n="0" v="6"/><M n="1" v="1"/><M n="2" v="8"/>
<L i="3" l="5"><M n="0" v="5"/>
<C i="4" l="6"><PF i="5" n="3" f="1" l="9"><M n="0" v="2"/></PF></C>
<C i="6" l="7"><PF i="7" n="3" f="1" l="9"><M n="0" v="3"/></PF></C>
</L></PF></SecCallPathProfileData></SecCallPathProfile></HPCToolkitExperiment>
""",
        "callgrind.out.1": """\
# callgrind format
creator: callgrind-3.19.0
positions: instr line
events: Ir Dr
fl=(1) a.c
fn=(1) main
0x10 3 20 2
cfn=(2) solve
calls=2 0x40 9
+4 +1 400 30
fn=(2)
0x40 9 300 30
+2 * 100
totals: 420 32
""",
        "stacks.txt": """\
main (a.py:3);solve (a.py:9) 5
main (a.py:3);solve (a.py:10) 2
main (a.py:4);operator-> 1
 4
""",
    }


@pytest.fixture
def written(tmp_path, texts):
    """Call it with a name in `texts` for that file."""

    def written(name):
        (tmp_path / name).write_text(texts[name])
        return tmp_path / name

    return written
