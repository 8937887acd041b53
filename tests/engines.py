"""Run an export on a real engine. Rows come as Arrow tables, which tell NULL from NaN."""

import ctypes
import datetime as dt
import os
import shlex
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import minrisk.export
from minrisk._export.columns import inputs_of
from minrisk._export.rule import exportable_rule

ROW = "row number"


class Database:
    def answers(self, model, rows):
        """The decisions, with None for a refused row, and the probabilities."""
        self.load("rows", rows.append_column(ROW, pa.array(range(len(rows)), pa.int64())))
        names, found = self.query(minrisk.export.to_sql(model, "rows", dialect=self.dialect))
        outputs = ["decision", *(f"p_{label}" for label in model.classes_.tolist())]
        assert names == [*rows.column_names, ROW, *outputs]
        found = sorted(tuple(row)[rows.num_columns :] for row in found)
        proba = np.array([row[2:] for row in found], float).reshape(-1, len(model.classes_))
        return [row[1] for row in found], proba

    def query(self, sql):
        cursor = self.connection.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()

    def fetch(self, sql):
        """The rows as the engine's own driver gives them."""
        return [tuple(row) for row in self.query(sql)[1]]

    def execute(self, sql):
        self.connection.execute(sql)

    def quoted(self, name):
        return '"' + name.replace('"', '""') + '"'

    def create(self, name, rows, types):
        columns = [f"{self.quoted(c)} {t}" for c, t in zip(rows.column_names, types, strict=True)]
        self.execute(f"DROP TABLE IF EXISTS {self.quoted(name)}")
        self.execute(f"CREATE TABLE {self.quoted(name)} ({', '.join(columns)})")

    def close(self):
        self.connection.close()


def tuples_of(rows):
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))


class DuckDB(Database):
    dialect = "duckdb"

    def __init__(self):
        import duckdb

        self.connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        self.execute("SET TimeZone = 'Asia/Tokyo'")

    def load(self, name, rows):
        self.connection.register("given", rows)
        self.execute(f"CREATE OR REPLACE TABLE {self.quoted(name)} AS FROM given")

    def query(self, sql):
        table = pa.table(self.connection.sql(sql))
        return table.column_names, tuples_of(table)

    def fetch(self, sql):
        return self.connection.execute(sql).fetchall()


class SQLite(Database):
    dialect = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def load(self, name, rows):
        def stored(cell):
            if isinstance(cell, dt.timedelta):
                return cell.days * 86400 + cell.seconds + cell.microseconds / 1e6
            return cell.isoformat() if isinstance(cell, dt.date) else cell

        self.create(name, rows, [""] * rows.num_columns)
        self.connection.executemany(
            f"INSERT INTO {self.quoted(name)} VALUES ({', '.join('?' * rows.num_columns)})",
            [tuple(map(stored, row)) for row in tuples_of(rows)],
        )


class Postgres(Database):
    dialect = "postgres"

    def __init__(self):
        import psycopg

        self.connection = psycopg.connect(os.environ["MINRISK_POSTGRES"], autocommit=True)
        self.execute("SET jit = off; SET TIME ZONE 'Asia/Tokyo'")

    def load(self, name, rows):
        def type_of(given):
            if pa.types.is_timestamp(given):
                return "timestamptz" if given.tz else "timestamp"
            types = {"double": "float8", "float": "real", "bool": "boolean", "int": "bigint"}
            types |= {"date": "date", "duration": "interval"}
            return next((t for start, t in types.items() if str(given).startswith(start)), "text")

        self.create(name, rows, map(type_of, rows.schema.types))
        with self.connection.cursor().copy(f"COPY {self.quoted(name)} FROM STDIN") as copy:
            for row in tuples_of(rows):
                copy.write_row(row)


class Spark(Database):
    dialect = "spark"

    def __init__(self):
        from pyspark.sql import SparkSession

        settings = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.sql.timeType.enabled": "true",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": "Asia/Tokyo",
        }
        self.session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()

    def load(self, name, rows):
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
        # From Python's rows the plan has a real scan, which Spark compiles rather than folds.
        frame = self.session.createDataFrame(tuples_of(rows), schema)
        frame.createOrReplaceTempView(self.quoted(name))

    def quoted(self, name):
        return "`" + name.replace("`", "``") + "`"

    def execute(self, sql):
        self.session.sql(sql)

    def query(self, sql):
        frame = self.session.sql(sql)
        return frame.columns, frame.collect()

    def fetch(self, sql):
        frame = self.session.sql(sql)
        if "timestamp" in dict(frame.dtypes).values():  # `collect` ignores the session's zone
            return list(frame.toPandas().itertuples(index=False))
        return [tuple(row) for row in frame.collect()]

    def close(self):
        self.session.stop()


def numbers_in(column):
    if not pa.types.is_temporal(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy()
    unit = pa.duration("us") if pa.types.is_duration(column.type) else pa.timestamp("us")
    ticks = column.cast(unit).cast(pa.int64()).to_numpy()
    return np.trunc(ticks / 1e6) + np.fmod(ticks, 1e6) / 1e6


class OnnxRuntime:
    dialect = "onnx"

    def answers(self, model, rows):
        import onnx
        import onnxruntime

        graph = minrisk.export.to_onnx(model)
        onnx.checker.check_model(graph, full_check=True)
        used = {name for node in graph.graph.node for name in node.input}
        assert {tensor.name for tensor in graph.graph.initializer} <= used
        assert len({node.name for node in graph.graph.node}) == len(graph.graph.node)
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        inputs = {}
        for given in session.get_inputs():
            if len(given.shape) == 2:
                inputs["X"] = np.column_stack([numbers_in(c) for c in rows.columns])
            elif given.type == "tensor(string)":
                cells = rows[given.name].cast(pa.string()).fill_null("")
                inputs[given.name] = np.array(cells.to_pylist(), object)
            else:
                inputs[given.name] = numbers_in(rows[given.name])
        positions, proba = session.run(["decision", "proba"], inputs)
        assert positions.dtype == np.int64 and positions.min(initial=0) >= -1
        return [[*model.actions_.tolist(), None][position] for position in positions], proba

    def close(self):
        pass


class C:
    """Compiles the file as C99 and calls it. MINRISK_CFLAGS replaces the optimisation flag."""

    dialect = "c"
    WARNINGS = ("-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror")

    def __init__(self):
        if os.name != "posix" or not (shutil.which("cc") and shutil.which("c++")):
            pytest.skip("it needs the compilers cc and c++")
        self.folder = tempfile.TemporaryDirectory()
        self.libraries = {}

    def build(self, source, language="c"):
        """The file as a loaded library. As C it is also checked to be valid C++."""
        if (source, language) not in self.libraries:
            path = Path(self.folder.name, f"rule_{len(self.libraries)}.c")
            path.write_text(source, "ascii")
            compilers = {"c": ["cc", "-std=c99"], "c++": ["c++", "-std=c++11", "-x", "c++"]}
            flags = shlex.split(os.environ.get("MINRISK_CFLAGS", "-O2"))
            output = path.with_suffix(".so")
            self.run(*compilers[language], *flags, "-shared", "-fPIC", path, "-o", output, "-lm")
            if language == "c":
                self.run(*compilers["c++"], "-fsyntax-only", path)
            self.libraries[source, language] = ctypes.CDLL(str(output))
        return self.libraries[source, language]

    def run(self, *command):
        # The compiler itself must not run under a sanitizer.
        variables = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        command = [*command, *self.WARNINGS]
        result = subprocess.run(command, capture_output=True, text=True, env=variables)
        assert result.returncode == 0, result.stderr[:3000]

    def served(self, library, model, rows):
        """The rows as the functions take them."""
        library.minrisk_category.restype = ctypes.c_double
        library.minrisk_category.argtypes = ctypes.c_int, ctypes.c_char_p
        columns = []
        for place, column in enumerate(inputs_of(exportable_rule(model))):
            cells = rows[column.name]
            if column.is_text:
                texts = cells.cast(pa.string()).cast(pa.binary()).to_pylist()
                columns.append([library.minrisk_category(place, text) for text in texts])
            else:
                columns.append(numbers_in(cells))
        return np.column_stack(columns).astype(float, order="C")

    def results(self, model, rows, language="c"):
        """The served rows, the results of `decide`, and the probabilities."""
        library = self.build(minrisk.export.to_c(model), language)
        served, fallback = self.served(library, model, rows), exportable_rule(model).fallback
        codes, proba = [], np.full((len(served), len(model.classes_)), np.nan)
        for row, out in zip(served, proba, strict=True):
            row, found = row.copy(), np.empty(len(out))  # each in its own memory, for ASan
            codes.append(library.minrisk_decide(row.ctypes))
            proba_code = library.minrisk_proba(row.ctypes, found.ctypes)
            assert proba_code in (0, min(codes[-1], 0)) or codes[-1] == fallback
            if codes[-1] >= 0 and proba_code == 0:
                out[:] = found
        return served, codes, proba

    def answers(self, model, rows):
        served, codes, proba = self.results(model, rows)
        if not isinstance(model, minrisk.MultinomialBayes):  # which does not compile
            predictor = model.compile()
            decide, context = predictor.c_function, predictor.c_context
            for row, code in zip(served, codes, strict=True):
                if code < 0:
                    # An overflow is -2 or -3 as the arithmetic falls, even between our own builds.
                    overflows = code in (-2, -3) and (abs(row) > 1e308).any()
                    expected = decide(context, row.ctypes.data, len(row))
                    assert expected in ((-2, -3) if overflows else (code,)), row
        actions = model.actions_.tolist()
        return [actions[code] if code >= 0 else None for code in codes], proba

    def close(self):
        self.folder.cleanup()


ENGINES = {cls.dialect: cls for cls in (DuckDB, SQLite, Postgres, Spark, OnnxRuntime, C)}
CHOSEN = os.environ.get("MINRISK_ENGINES", "duckdb sqlite onnx c").split()
