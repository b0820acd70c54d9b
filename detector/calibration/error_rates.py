"""What was measured of a calibration, kept in a file beside it."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from common.files import digest_of, write_whole


class VerdictCounts(BaseModel):
    trials: str
    count: int
    genuine: int
    inconclusive: int
    suspect: int


class ErrorRates(BaseModel):
    source: str
    rows: list[VerdictCounts]


class _Measured(BaseModel):
    calibration: str  # its SHA-256
    error_rates: ErrorRates


def path_beside(calibration_path: Path) -> Path:
    return calibration_path.with_suffix(".error-rates.json")


def error_rates_of(calibration_path: Path) -> ErrorRates | None:
    """None unless they were measured on this very file."""
    try:
        measured = _Measured.model_validate_json(path_beside(calibration_path).read_bytes())
        is_its_own = measured.calibration == digest_of(calibration_path)
    except (OSError, ValidationError):
        return None
    return measured.error_rates if is_its_own else None


def write_error_rates(path: Path, rates: ErrorRates, calibration_path: Path) -> None:
    measured = _Measured(calibration=digest_of(calibration_path), error_rates=rates)
    write_whole(path, f"{measured.model_dump_json(indent=1)}\n".encode())
