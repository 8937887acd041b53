# Many classes, read along each row.
