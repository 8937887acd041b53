"""Run an export on a real engine. Rows come as Arrow tables, which tell NULL from NaN."""

import datetime as dt
import os
import sqlite3

import numpy as np
import pyarrow as pa

import minrisk.export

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


class OnnxRuntime:
    dialect = "onnx"

    def answers(self, model, rows):
        import onnx
        import onnxruntime

        graph = minrisk.export.to_onnx(model)
        onnx.checker.check_model(graph, full_check=True)
        used = {name for node in graph.graph.node for name in node.input}
        assert {tensor.name for tensor in graph.graph.initializer} <= used
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        inputs = {}
        for given in session.get_inputs():
            if len(given.shape) == 2:
                inputs["X"] = np.column_stack([self.numbers(c) for c in rows.columns])
            elif given.type == "tensor(string)":
                cells = rows[given.name].cast(pa.string()).fill_null("")
                inputs[given.name] = np.array(cells.to_pylist(), object)
            else:
                inputs[given.name] = self.numbers(rows[given.name])
        positions, proba = session.run(["decision", "proba"], inputs)
        assert positions.dtype == np.int64 and positions.min(initial=0) >= -1
        return [[*model.actions_.tolist(), None][position] for position in positions], proba

    def numbers(self, column):
        if not pa.types.is_temporal(column.type):
            return column.cast(pa.float64(), safe=False).to_numpy()
        unit = pa.duration("us") if pa.types.is_duration(column.type) else pa.timestamp("us")
        ticks = column.cast(unit).cast(pa.int64()).to_numpy()
        return np.trunc(ticks / 1e6) + np.fmod(ticks, 1e6) / 1e6

    def close(self):
        pass


ENGINES = {cls.dialect: cls for cls in (DuckDB, SQLite, Postgres, Spark, OnnxRuntime)}
CHOSEN = os.environ.get("MINRISK_ENGINES", "duckdb sqlite onnx").split()
