#include "core/formats/fits-tiles.h"

#include "core/error.h"

#include <zlib.h>

/* A mark, two lengths, a scale, a sum, and three counts of bit planes. */
#define HCOMPRESS_HEADER_BYTES 25
#define PLIO_HEADER_WORDS 7
#define GZIP_ONLY 16 /* added to zlib's window bits */
#define CHUNK 16384

typedef struct {
  LONGLONG row; /* of the table, from 1 */
  int column;
  LONGLONG length; /* of its compressed form, in the column's units */
  guint64 values;
} Tile;

/* Tiles at the image's far edges are smaller. */
static guint64 count_values(const FITSfile *image, LONGLONG row) {
  guint64 values = 1;
  guint64 index = (guint64)row - 1;
  for (int axis = 0; axis < image->zndim; axis++) {
    guint64 length = (guint64)image->znaxis[axis];
    guint64 size = (guint64)image->tilesize[axis];
    guint64 tiles = (length - 1) / size + 1;
    values *= MIN(size, length - index % tiles * size);
    index /= tiles;
  }
  return values;
}

static gboolean read_start(fitsfile *file, const Tile *tile, int type, LONGLONG count,
                           void *start) {
  int status = 0;
  return tile->length >= count && fits_read_col(file, type, tile->column, tile->row, 1, count, NULL,
                                                start, NULL, &status) == 0;
}

static guint64 big_endian_32(const guint8 *bytes) {
  guint32 value;
  memcpy(&value, bytes, sizeof value);
  return GUINT32_FROM_BE(value);
}

static gboolean hcompress_agrees(fitsfile *file, const Tile *tile) {
  guint8 header[HCOMPRESS_HEADER_BYTES];
  if (!read_start(file, tile, TBYTE, sizeof header, header))
    return FALSE;
  int bitpix = file->Fptr->zbitpix;
  int max_planes = bitpix == BYTE_IMG || bitpix == SHORT_IMG ? 32 : 64;
  const guint8 *planes = header + sizeof header - 3;
  return tile->values <= G_MAXINT &&
         big_endian_32(header + 2) * big_endian_32(header + 6) == tile->values &&
         MAX(planes[0], MAX(planes[1], planes[2])) <= max_planes;
}

/* The list's length is in its third word, or in the next two if that is not positive. */
static gboolean plio_agrees(fitsfile *file, const Tile *tile) {
  short header[PLIO_HEADER_WORDS];
  if (!read_start(file, tile, TSHORT, 3, header))
    return FALSE;
  if (header[2] > 0)
    return header[2] <= tile->length;
  return read_start(file, tile, TSHORT, PLIO_HEADER_WORDS, header) && header[1] >= 0 &&
         header[4] * 32768 + header[3] <= tile->length;
}

/* On a stream that does not end, CFITSIO asks for more memory for ever. */
static gboolean gzip_agrees(fitsfile *file, const Tile *tile) {
  guint8 packed[CHUNK], unpacked[CHUNK];
  z_stream stream = {0};
  int result = inflateInit2(&stream, MAX_WBITS + GZIP_ONLY);
  int status = 0;
  for (LONGLONG at = 0; result == Z_OK && stream.total_out / sizeof(double) <= tile->values;) {
    if (stream.avail_in == 0 && at < tile->length) {
      LONGLONG count = MIN(CHUNK, tile->length - at);
      if (fits_read_col(file, TBYTE, tile->column, tile->row, at + 1, count, NULL, packed, NULL,
                        &status) != 0)
        break;
      stream.next_in = packed;
      stream.avail_in = (uInt)count;
      at += count;
    }
    stream.next_out = unpacked;
    stream.avail_out = CHUNK;
    result = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return result == Z_STREAM_END;
}

static gboolean find_in_column(fitsfile *file, int column, Tile *tile) {
  LONGLONG offset;
  int status = 0;
  tile->column = column;
  return fits_read_descriptll(file, column, tile->row, &tile->length, &offset, &status) == 0 &&
         tile->length >= 0 && offset >= 0 &&
         (tile->length == 0 || tile->length <= file->Fptr->heapsize - offset);
}

static gboolean tile_agrees(fitsfile *file, LONGLONG row) {
  const FITSfile *image = file->Fptr;
  Tile tile = {.row = row, .values = count_values(image, row)};
  if (!find_in_column(file, image->cn_compressed, &tile))
    return FALSE;
  /* Floats that could not be quantised are in a column of their own. */
  if (tile.length == 0 && image->cn_uncompressed >= 1)
    return find_in_column(file, image->cn_uncompressed, &tile) &&
           (guint64)tile.length == tile.values;
  if (tile.length == 0)
    return image->cn_gzip_data >= 1 && find_in_column(file, image->cn_gzip_data, &tile) &&
           gzip_agrees(file, &tile);
  switch (image->compress_type) {
  case HCOMPRESS_1:
    return hcompress_agrees(file, &tile);
  case PLIO_1:
    return plio_agrees(file, &tile);
  case GZIP_1:
  case GZIP_2:
    return gzip_agrees(file, &tile);
  default:
    return TRUE;
  }
}

gboolean gmm_fits_check_tiles(fitsfile *file, GError **error) {
  const FITSfile *image = file->Fptr;
  for (int axis = 0; axis < image->zndim; axis++) {
    if (image->znaxis[axis] <= 0 || image->tilesize[axis] <= 0)
      return gmm_fail(error, GMM_ERROR_READ, "is not valid FITS: its tiles have no size");
  }
  for (LONGLONG row = 1; row <= image->numrows; row++) {
    if (!tile_agrees(file, row))
      return gmm_fail(error, GMM_ERROR_READ,
                      "is not valid FITS: tile %lld is damaged or contradicts the header; copy or "
                      "save it again",
                      (long long)row);
  }
  return TRUE;
}
