import "./tab.css";
