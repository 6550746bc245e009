url: jdbc:sqlserver://example.database.windows.net;databaseName=erp
user: reader
password: { secret: erp_password }
