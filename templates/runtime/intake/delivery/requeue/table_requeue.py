"""One table's side of a requeue. Its rows are a delivery in the ledger, so a kill or a rollback finds them there."""

from dataclasses import replace

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ....base.errors import StepError
from ....base.frames import column_of, small_frame
from ....contract.ledger import PendingDelivery
from ....load.erased_rows import without_erased
from ....load.load import load_into_table
from ....load.target import Target
from ....load.write_ids import intend_write
from ..bronze import REQUEUED_SEQUENCE_TYPE, SOURCE_RECORD, SOURCE_RUN, run_in_folder_name
from ..check_delivery import Prospects
from ..file_order import fold_each_file
from ..ruled_delivery import has_rules, ruled_new_rows
from ..staged_files import FILE_NUMBER, SOURCE_FILE, SOURCE_IDENTITY, SOURCE_LINE, SOURCE_SEQUENCE
from ..table_load import TableLoad
from .origins import QuarantinedFile, QuarantineOrigins
from .places import FilePlace, FilePlaces
from .rivals import IS_SUPERSEDED, judged_against_bronze, replaced_group, rows_of_same_files
from .second_reading import QUARANTINED, TODAYS_REASON

_NO_PLACE, _WAS_REQUEUED = "_lakewright_no_place", "_lakewright_was_requeued"


class TableRequeue:
    def __init__(self, table: TableLoad, origins: QuarantineOrigins, readable: list[QuarantinedFile]) -> None:
        self._table, self._step, self.own = table, table.step, table.own
        for writer in table.writers:
            writer.list_bronze_again()  # with what this run has delivered
        self._require_whole_bronze()
        places = FilePlaces(table, origins)
        self._places = [(origin, origin.file.number, places.place_of(origin)) for origin in readable if origin.file]
        self._new: DataFrame | None = None

    @property
    def verified_files(self) -> list[int]:
        return [
            number
            for origin, number, place in self._places
            if origin.is_surely_own and isinstance(place, FilePlace) and place.is_verified
        ]

    def judge(self, rows: DataFrame) -> DataFrame:
        """Gives each row's fate as QUARANTINED, TODAYS_REASON and IS_SUPERSEDED, and keeps those to be loaded."""
        rows = self._step.materialize(self._marked_if_requeued(self._placed(rows)))
        reason = F.when(F.col(_WAS_REQUEUED).isNull(), F.coalesce(TODAYS_REASON, _NO_PLACE))
        is_open = F.col(_WAS_REQUEUED).isNull() & reason.isNull()
        fates = rows.where(~is_open).select(QUARANTINED, reason.alias(TODAYS_REASON), F.lit(False).alias(IS_SUPERSEDED))
        passing = rows.where(is_open).drop(TODAYS_REASON, _NO_PLACE, _WAS_REQUEUED)
        if passing.isEmpty():
            return fates
        judged = self._step.materialize(judged_against_bronze(self._table, passing))
        new = judged.where(F.col(TODAYS_REASON).isNull() & ~F.col(IS_SUPERSEDED))
        new = without_erased(self._step, new, self.own.target)
        kept = [*self.own.bronze.no_rows().columns, SOURCE_RUN, SOURCE_RECORD]
        self._new = None if new.isEmpty() else new.select(*map(column_of, kept))
        return fates.unionByName(judged.select(*fates.columns))

    def rows_in_prospect(self) -> list[DataFrame]:
        stored = self._step.spark.table(self._step.table(self.own.target.table))
        return [stored] if self._new is None else [self._new, stored]

    def check(self, prospects: Prospects) -> None:
        """A file's rows are judged together, so those that it loaded before take part."""
        own, step, new = self.own, self._step, self._new
        if own.checks is None or new is None:
            return
        labels = new.select(SOURCE_SEQUENCE, F.concat_ws(" of run ", SOURCE_FILE, SOURCE_RUN).alias(SOURCE_FILE))
        rows = rows_of_same_files(own, new).unionByName(new.drop(SOURCE_RUN, SOURCE_RECORD)).drop(SOURCE_FILE)
        named = rows.join(labels.dropDuplicates([SOURCE_SEQUENCE]), SOURCE_SEQUENCE)
        located = named.select(SOURCE_FILE, SOURCE_LINE, *(column_of(column.name) for column in own.format.columns))
        try:
            own.checks.check_rows(step, located, own.target, SOURCE_FILE, prospects)
            if own.checks.caps_deletes:
                own.checks.check_deletes(step, *self._rows_of_load(new), None)
        except StepError as error:
            raise StepError(f"{error} No row of {own.name} left quarantine.") from None

    def commit(self) -> None:
        own, step, table = self.own, self._step, self._step.table(self.own.target.table)
        if self._new is None:
            return
        own.change_stored_columns()
        folder, write = own.bronze.folder_for_requeued(), intend_write(step, table)
        delivery: PendingDelivery = {
            "run": step.run.id,
            "write": write,
            "rebuilds": False,
            "bronze": folder,
            "last": own.ledger.last_identity or "requeued",
            "last_sequence": own.last_sequence,
            "loaded_files": own.ledger.value.get("loaded_files"),
            "moves": [],
            "set_aside": {},
        }
        own.ledger.begin(delivery)
        rows, target = self._rows_of_load(own.bronze.write(folder, self._new))
        load_into_table(step, rows, replace(target, write_id=write["id"]))
        landed = (commit.version for commit in step.commits.get(table, []) if commit.carries(write["id"]))
        self._table.record_commit(delivery, next(landed, None))
        own.ledger.end()

    def _rows_of_load(self, new: DataFrame) -> tuple[DataFrame, Target]:
        """Where a file replaces rows, it does so again, with those that it loaded before."""
        own, new = self.own, new.drop(SOURCE_RUN, SOURCE_RECORD)
        if has_rules(self._table.writers):
            return ruled_new_rows(self._step, self._table.writers, new)
        if own.target.load in ("replace", "replace_by"):
            new = new.unionByName(rows_of_same_files(own, new, *replaced_group(own)))
        return own.in_own_columns(fold_each_file(new, own.target)), own.target

    def _require_whole_bronze(self) -> None:
        for writer in self._table.writers:
            if lacking := writer.bronze.count_missing_files(writer.ledger.file_count):
                raise StepError(
                    f"bronze/{writer.name} lacks {lacking} of the files that were loaded, so it is not known which "
                    "quarantined rows are still the newest. Bring them back, or mend the rows in a new file."
                )

    def _placed(self, rows: DataFrame) -> DataFrame:
        listed = [
            {FILE_NUMBER: number, SOURCE_FILE: origin.name, SOURCE_RUN: run_in_folder_name(origin.run)}
            | (
                {SOURCE_SEQUENCE: f"{place.sequence:f}", SOURCE_IDENTITY: place.identity}
                if isinstance(place, FilePlace)
                else {_NO_PLACE: place}
            )
            for origin, number, place in self._places
        ]
        texts = (f"{name} string" for name in (SOURCE_FILE, SOURCE_RUN, SOURCE_SEQUENCE, SOURCE_IDENTITY, _NO_PLACE))
        places = small_frame(self._step.spark, listed, ", ".join([f"{FILE_NUMBER} int", *texts]))
        sequence = F.col(SOURCE_SEQUENCE).cast(REQUEUED_SEQUENCE_TYPE)
        record = F.sha2(F.col(QUARANTINED)["record"], 256)
        placed = rows.join(F.broadcast(places), FILE_NUMBER)
        return placed.withColumns({SOURCE_SEQUENCE: sequence, SOURCE_RECORD: record})

    def _marked_if_requeued(self, rows: DataFrame) -> DataFrame:
        """A killed run may have loaded a row and left it in quarantine. A repeated file may have put it there twice."""
        same = [SOURCE_SEQUENCE, SOURCE_LINE, SOURCE_RECORD]
        first = F.min(FILE_NUMBER).over(Window.partitionBy(*same))
        is_repeat = (F.col(FILE_NUMBER) > first) & F.coalesce(TODAYS_REASON, _NO_PLACE).isNull()
        loaded = self.own.bronze.requeued_rows(self.own.ledger.rolled_back)
        if loaded is None:
            rows = rows.withColumn(_WAS_REQUEUED, F.lit(None).cast("boolean"))
        else:
            rows = rows.join(loaded.select(*same).distinct().withColumn(_WAS_REQUEUED, F.lit(True)), same, "left")
        return rows.withColumn(_WAS_REQUEUED, F.coalesce(_WAS_REQUEUED, F.when(is_repeat, True))).drop(FILE_NUMBER)
